option(SINTER_TEST_INSTALL_FULLY "Try every way to use Sinter header-only too, and with both compilers" OFF)

set(check bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
if(SINTER_TEST_INSTALL_FULLY)
  add_test(NAME install COMMAND ${check} ${CMAKE_CXX_COMPILER} --header-only)
  add_test(NAME install.second-compiler COMMAND ${check} ${SINTER_SECOND_COMPILER} --header-only)
else()
  add_test(NAME install COMMAND ${check} ${CMAKE_CXX_COMPILER})
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77
                     ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_HANA_INCLUDE=${SINTER_HANA_INCLUDE}")
sinter_label_slow(${tests})
