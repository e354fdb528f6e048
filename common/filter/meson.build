filter = declare_dependency()
