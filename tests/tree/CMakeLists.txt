# The shape of the source tree. `tools/lint api` checks its public names.
add_test(NAME tree.folders COMMAND sh -c [[command -v python3 || exit 77 && exec python3 "$@"]] -
                                   ${CMAKE_CURRENT_SOURCE_DIR}/folders.py)
set_tests_properties(tree.folders PROPERTIES SKIP_RETURN_CODE 77)
