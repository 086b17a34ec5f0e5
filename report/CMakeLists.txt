pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_library(fpe_report STATIC
  escape.c
  finding.c
  kind.c
  passed.c
  report.c
  story.c
  explain/advice.c
  explain/call.c
  explain/cell.c
  explain/deliberate.c
  explain/event.c
  explain/explain.c
  explain/fortran_runtime.c
  explain/instruction.c
  explain/judge.c
  explain/live.c
  explain/origins/ledgers.c
  explain/origins/trace.c
  explain/overflow.c
  explain/unset/poison.c
  explain/invocation.c
  explain/script.c
  explain/setter.c
  explain/unset/unset.c
  formats/formats.c
  formats/github.c
  formats/html.c
  formats/json.c
  formats/fields.c
  formats/junit.c
  formats/sarif.c
  formats/story.c
  formats/text.c
  formats/wording.c
  store/baseline.c
  store/folder.c
  store/policy.c
  store/suppression.c
)
target_link_libraries(fpe_report PUBLIC fpe_symbolize fpe_decode fpe_scan PkgConfig::JANSSON)

configure_file(madgraph.supp "${PROJECT_BINARY_DIR}/share/libfpe/madgraph.supp" COPYONLY)
install(FILES madgraph.supp DESTINATION share/libfpe)

fpe_add_unit_test(report_suppression SOURCES tests/test_suppression.c LIBRARIES fpe_report)
fpe_add_unit_test(report_unset SOURCES tests/test_unset.c LIBRARIES fpe_report)
fpe_add_command_test(report_causes tests/test_causes.py)
fpe_add_command_test(report_command tests/test_report.py)
fpe_add_command_test(report_operations tests/test_operations.py)
fpe_add_command_test(report_owners tests/test_owners.py)
fpe_add_command_test(report_formats tests/test_formats.py)
fpe_add_command_test(report_stories tests/test_stories.py)
fpe_add_fuzz_test(suppressions SOURCES tests/fuzz_suppressions.c LIBRARIES fpe_report
                  ROUNDS 20000 SEEDS tests/seeds/rules.supp)
fpe_add_fuzz_test(records SOURCES tests/fuzz_records.c LIBRARIES fpe_report
                  ROUNDS 1000 SEEDS tests/samples/version1/sample.fault tests/samples/version1.json)
