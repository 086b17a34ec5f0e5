pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_library(fpe_report STATIC
  advice.c
  baseline.c
  escape.c
  explain.c
  finding.c
  folder.c
  github.c
  html.c
  instruction.c
  json.c
  junit.c
  kind.c
  poison.c
  report.c
  sarif.c
  suppression.c
  text.c
  unset.c
  wording.c
)
target_link_libraries(fpe_report PUBLIC fpe_symbolize fpe_decode fpe_options PkgConfig::JANSSON)

fpe_add_unit_test(report_suppression SOURCES tests/test_suppression.c LIBRARIES fpe_report)
fpe_add_unit_test(report_unset SOURCES tests/test_unset.c LIBRARIES fpe_report)
fpe_add_command_test(report_command tests/test_report.py)
fpe_add_command_test(report_formats tests/test_formats.py)
fpe_add_fuzz_test(suppressions SOURCES tests/fuzz_suppressions.c LIBRARIES fpe_report
                  ROUNDS 20000 SEEDS tests/seeds/rules.supp)
fpe_add_fuzz_test(records SOURCES tests/fuzz_records.c LIBRARIES fpe_report
                  ROUNDS 1000 SEEDS tests/samples/version1/sample.fault tests/samples/version1.json)
