# The record and the exchange, shared by the preload and the fpe command.
add_library(fpe_record STATIC record.c channel.c)
add_subdirectory(tests/robust)
