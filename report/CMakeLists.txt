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
  report.c
  sarif.c
  suppression.c
  text.c
  unset.c
  wording.c
)
target_link_libraries(fpe_report PUBLIC fpe_symbolize fpe_decode PkgConfig::JANSSON)
