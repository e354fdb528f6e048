workspace = declare_dependency()
