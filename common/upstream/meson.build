upstream = declare_dependency()
