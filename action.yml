name: Run under libfpe
description: >-
  Runs a command with floating-point traps on, and reports each exception and crash as an
  annotation and in the job summary.
branding:
  icon: crosshair
  color: blue

inputs:
  run:
    description: The command, as a bash script.
    required: true
  options:
    description: Options for `fpe run`, separated by spaces.
    default: --keep-going
  suppressions:
    description: A file of sites that run on and do not fail the job.
    default: ""
  baseline:
    description: An earlier JSON report. Only findings that it lacks fail the job.
    default: ""
  out:
    description: The folder for the records and for report.json, report.sarif, .xml and .html.
    default: fpe-out

runs:
  using: composite
  steps:
    - name: Build libfpe
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install" "$RUNNER_TEMP/libfpe"'
    - name: Run and report
      shell: bash
      env:
        FPE_CI_RUN: ${{ inputs.run }}
        FPE_CI_OPTIONS: ${{ inputs.options }}
        FPE_CI_SUPPRESSIONS: ${{ inputs.suppressions }}
        FPE_CI_BASELINE: ${{ inputs.baseline }}
        FPE_CI_OUT: ${{ inputs.out }}
      run: |
        echo "$RUNNER_TEMP/libfpe/bin" >>"$GITHUB_PATH"
        PATH="$RUNNER_TEMP/libfpe/bin:$PATH" fpe-ci
