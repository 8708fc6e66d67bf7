name: unsettle
description: Hunt for bugs in a Kubernetes controller, or run or explore its scenarios, and keep the report.

inputs:
  command:
    description: hunt, run or explore.
    default: run
  base:
    description: For hunt, the git ref to compare with, or none. By default, the base of a pull request, and otherwise none.
    default: ""
  paths:
    description: Files or folders, one on each line. By default, hunt takes the project's samples, and the others take scenarios.
    default: ""
  config:
    description: The config file. By default, the nearest unsettle.yaml.
    default: ""
  set:
    description: Variables, one NAME=VALUE on each line.
    default: ""
  args:
    description: More arguments, one on each line, such as --budget=10m or --allow-skips.
    default: ""
  working-directory:
    description: The folder that the other paths start from.
    default: .
  out:
    description: The folder for the report, histories and logs.
    default: .unsettle
  artifact:
    description: The name under which that folder is uploaded. Empty uploads nothing.
    default: unsettle

outputs:
  exit-code:
    description: 0 pass, 1 violation, 2 bad usage or a bad file, 3 inconclusive, 4 error.
    value: ${{ steps.unsettle.outputs.exit-code }}
  out:
    description: The absolute path of the folder with the report.
    value: ${{ steps.unsettle.outputs.out }}
  sarif:
    description: The path of report.sarif, for github/codeql-action/upload-sarif. It is empty if there was no verdict, as an upload would then close open alerts.
    value: ${{ steps.unsettle.outputs.sarif }}

runs:
  using: composite
  steps:
    # hashFiles, and with it setup-go's cache, sees only the workspace, and an action lies outside it.
    - id: source
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_OUT: ${{ inputs.out }}
        HUNT: ${{ github.job }} ${{ inputs.working-directory }} ${{ inputs.paths }} ${{ inputs.config }} ${{ inputs.args }}
      run: |
        [[ $INPUT_OUT == /* ]] || INPUT_OUT=$PWD/${INPUT_OUT#./}
        echo "corpus=$INPUT_OUT/corpus" >> "$GITHUB_OUTPUT"
        echo "hunt=$(git hash-object --stdin <<< "$HUNT")" >> "$GITHUB_OUTPUT"
        cd "$GITHUB_ACTION_PATH"
        sum=$(find go.mod go.sum cmd fakes internal -type f -exec git hash-object {} + | sort | git hash-object --stdin)
        echo "sum=$sum" >> "$GITHUB_OUTPUT"
        command -v go >/dev/null || echo "needs-go=true" >> "$GITHUB_OUTPUT"
        echo "assets=$(git hash-object internal/backend/assets/assets.go)" >> "$GITHUB_OUTPUT"

    # setup-go lasts for the rest of the job, so a job that has a Go keeps its own. That also builds the controller.
    - if: steps.source.outputs.needs-go == 'true'
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false

    - id: program
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/unsettle/bin
        key: unsettle-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.sum }}
    - if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: GOTOOLCHAIN=go1.26.8+auto GOWORK=off go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/unsettle/bin/" ./cmd/unsettle
    - if: steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/unsettle/bin
        key: ${{ steps.program.outputs.cache-primary-key }}

    - id: kubernetes
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/unsettle/cache/kubernetes-*
        key: unsettle-kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.assets }}-${{ hashFiles('**/unsettle.yaml') }}
        restore-keys: unsettle-kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.assets }}-

    # Ubuntu forbids them, and without them scenarios with replicas cannot run. Only a runner that is thrown away is changed.
    - name: Allow user namespaces
      if: runner.os == 'Linux'
      shell: bash
      run: |
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [[ $(sysctl -n "$setting" 2>/dev/null) == 1 ]]; then
          [[ $RUNNER_ENVIRONMENT == github-hosted ]] && sudo -n sysctl -w "$setting=0" ||
            echo "::warning::This runner restricts user namespaces, so scenarios with replicas are inconclusive. Set $setting=0 on it, or add --allow-skips to args."
        fi

    # A cache cannot be changed, so each job saves a new one, and the next takes the latest. Each shard has its own.
    - id: corpus
      if: inputs.command == 'hunt'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.source.outputs.corpus }}
        key: unsettle-corpus-${{ steps.source.outputs.hunt }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ strategy.job-index }}
        restore-keys: unsettle-corpus-${{ steps.source.outputs.hunt }}-

    - id: base
      name: Find the base
      if: inputs.command == 'hunt' && inputs.base != 'none' && !contains(inputs.args, '--base')
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_BASE: ${{ inputs.base }}
        TARGET: ${{ github.event.pull_request.base.sha }}
        PROPOSED: ${{ github.event.pull_request.head.sha }}
      run: |
        base=${INPUT_BASE:-$TARGET}
        [[ -n $base ]] || exit 0
        shallow=$(git rev-parse --is-shallow-repository)
        # cat-file shows a commit's parents in a shallow clone too.
        read -r first second _ <<< "$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | tr '\n' ' ')"
        if [[ -n $INPUT_BASE ]]; then
          :
        elif [[ $second == "$PROPOSED" ]]; then
          # By default the checkout is the pull request merged into its target, which may have moved on since the event.
          base=$first
        elif [[ $(git rev-parse HEAD) == "$PROPOSED" ]]; then
          options=(--no-tags)
          [[ $shallow == false ]] || options+=(--unshallow)
          git fetch "${options[@]}" origin "$TARGET" "$PROPOSED"
          base=$(git merge-base "$TARGET" HEAD)
        else
          echo "::error::The checkout is neither the pull request nor its merge. Check one of them out, or set the input 'base'."
          exit 2
        fi
        if ! git rev-parse --verify --quiet --end-of-options "$base^{commit}" >/dev/null; then
          options=(--no-tags)
          [[ $shallow == false ]] || options+=(--depth=1)
          git fetch "${options[@]}" --end-of-options origin "${base#origin/}"
          base=FETCH_HEAD
        fi
        echo "commit=$(git rev-parse --verify --end-of-options "$base^{commit}")" >> "$GITHUB_OUTPUT"

    - id: unsettle
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        UNSETTLE_CACHE: ${{ runner.temp }}/unsettle/cache
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
        BASE: ${{ steps.base.outputs.commit }}
      run: |
        if [[ $INPUT_COMMAND != hunt && $INPUT_COMMAND != run && $INPUT_COMMAND != explore ]]; then
          echo "::error::The input 'command' must be hunt, run or explore."
          exit 2
        fi
        words=("$INPUT_COMMAND" "--out=$INPUT_OUT")
        add() { while IFS= read -r line; do [[ -z $line ]] || words+=("$1$line"); done <<< "$2"; }
        add --config= "$INPUT_CONFIG"
        add --base= "$BASE"
        add --set= "$INPUT_SET"
        add "" "$INPUT_ARGS"
        words+=(--)
        [[ -n $INPUT_PATHS || $INPUT_COMMAND == hunt ]] || INPUT_PATHS=scenarios
        add "" "$INPUT_PATHS"

        echo "$RUNNER_TEMP/unsettle/bin" >> "$GITHUB_PATH"
        code=0
        "$RUNNER_TEMP/unsettle/bin/unsettle" "${words[@]}" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        if [[ -d $INPUT_OUT ]]; then
          out=$(cd -- "$INPUT_OUT" && pwd)
          echo "out=$out" >> "$GITHUB_OUTPUT"
          (( code > 1 )) || echo "sarif=$out/report.sarif" >> "$GITHUB_OUTPUT"
        fi
        exit "$code"

    # After a verdict, the binaries are known to be there.
    - if: ${{ !cancelled() && steps.kubernetes.outputs.cache-hit != 'true' && contains(fromJSON('["0", "1", "3"]'), steps.unsettle.outputs.exit-code) }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/unsettle/cache/kubernetes-*
        key: ${{ steps.kubernetes.outputs.cache-primary-key }}

    - if: ${{ always() && inputs.command == 'hunt' && steps.unsettle.outputs.out != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.source.outputs.corpus }}
        key: ${{ steps.corpus.outputs.cache-primary-key }}

    - if: ${{ always() && inputs.artifact != '' && steps.unsettle.outputs.out != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.unsettle.outputs.out }}
        include-hidden-files: true
