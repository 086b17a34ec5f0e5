add_library(fpeme_text STATIC lines.c names.c number.c replay.c ../interface/error.c)
target_include_directories(fpeme_text PUBLIC ../include)
target_link_libraries(fpeme_text PUBLIC fpe_headers m)
