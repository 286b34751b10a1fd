# Builds on real Windows from MSYS2's packages, and tries ETW there.
name: Windows

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  msys2:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2022, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      IS_WHOLE: .source.undecoded == 0 and .source.late == 0
      HAS_PERIODS: ([.idle.cpus[].periods] | add) > 0
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: >-
            gcc:p cmake:p ninja:p cmocka:p jq:p
            libuv:p pdcurses:p zlib:p zstd:p libipt:p zydis:p

      # Every later step needs only this one, and none may use up the job's time.
      - name: Build
        id: build
        run: |
          cmake --preset release -G Ninja -DWAKETOP_WERROR=OFF
          cmake --build build/release --target waketop

      - name: Doctor
        timeout-minutes: 3
        run: build/release/waketop doctor -o doctor.txt

      # The doctor is content with counters, so this makes sure of ETW itself.
      - name: Record from ETW
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        timeout-minutes: 3
        run: |
          build/release/waketop record -d 15s -o live.wtr
          build/release/waketop report live.wtr
          build/release/waketop report --format json live.wtr | jq -e "$IS_WHOLE and $HAS_PERIODS"

      - name: Find a leak
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        timeout-minutes: 3
        run: |
          cmake --build build/release --target leaky
          leaky=build/release/tests/leaky.exe
          build/release/waketop record -d 15s --collect heap -o heap.wtr -- $leaky 120
          build/release/waketop report heap.wtr
          build/release/waketop report --format json -o heap.json heap.wtr
          jq -e "$IS_WHOLE" heap.json
          jq -e '.heap.processes[] | select(.name == "leaky.exe" and .tracing.method == "etw")
            | .stacks[0] | .growth_bytes_per_s > 0 and .outstanding_bytes >= 100 * 4096
              and any(.frames[]; startswith("parse_header"))' heap.json

      - name: No session is left
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        shell: pwsh
        run: if (logman query -ets | Select-String waketop) { exit 1 }

      - name: Record with the WPR profile
        id: wpr
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        timeout-minutes: 10
        shell: cmd
        run: |
          wpr -start docs\waketop.wprp!Power -filemode || exit /b 1
          powershell -Command Start-Sleep 3
          wpr -stop profile.etl

      - name: Read that trace
        if: ${{ !cancelled() && steps.wpr.outcome == 'success' }}
        timeout-minutes: 3
        run: build/release/waketop report --format json profile.etl | jq -e "$IS_WHOLE and $HAS_PERIODS"

      - name: Test
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        timeout-minutes: 20
        run: |
          cmake --build build/release
          ctest --test-dir build/release --output-on-failure --no-tests=error

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: waketop-${{ matrix.system }}
          path: |
            build/release/waketop.exe
            doctor.txt
            live.wtr
            heap.wtr
