# Compiles misuse.cpp, and checks that its errors are the marked ones and no others.
# usage: cmake -DCOMPILER=... -DINCLUDES=... -P check.cmake

set(source ${CMAKE_CURRENT_LIST_DIR}/misuse.cpp)
list(TRANSFORM INCLUDES PREPEND -I)
set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMPILER} --version OUTPUT_VARIABLE version)
if(version MATCHES clang)
  set(FLAGS -ferror-limit=0)
endif()
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -w -DSINTER_COMPILED ${INCLUDES} ${FLAGS} ${source}
                ERROR_VARIABLE output)

# Semicolons and brackets would confuse CMake's lists.
string(REGEX REPLACE "[][;]" "" output "${output}")
string(REGEX MATCHALL ": error: [^\n]*" errors "${output}")
file(READ ${source} text)
string(REGEX MATCHALL "// error: [^\n]*" marks "${text}")

foreach(mark IN LISTS marks)
  string(REPLACE "// error: " "" words "${mark}")
  set(match "")
  foreach(error IN LISTS errors)
    string(FIND "${error}" "${words}" place)
    if(place GREATER -1)
      list(FIND errors "${error}" match)
    endif()
  endforeach()
  if(match STREQUAL "")
    message(SEND_ERROR "No error says: ${words}")
  else()
    list(REMOVE_AT errors ${match})
  endif()
endforeach()

foreach(error IN LISTS errors)
  message(SEND_ERROR "An error too many${error}")
endforeach()
