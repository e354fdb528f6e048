keys = declare_dependency()
