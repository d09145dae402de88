add_subdirectory(vector_math)
add_subdirectory(platform)
