version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - ginkgolinter
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Data flows one way: files, plan, history, verdict, report. See docs/architecture.md.
    depguard:
      rules:
        plain-data:
          files: ["**/internal/{clock,cover,kinds,suggest,history}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/scenario, desc: a history is plain data}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/oracle, desc: a history is plain data}
        reading:
          files: ["**/internal/scenario/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/oracle, desc: reading comes before judging}
        states:
          files: ["**/internal/{hint,state,values}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/oracle, desc: a state is taken before it is judged}
        verdicts:
          files: ["**/internal/oracle/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/advice, desc: advice changes no verdict}
        nothing-runs:
          files: ["**/internal/{clock,cover,kinds,suggest,history,scenario,redact,hint,state,values,oracle,advice,finished,report}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/backend, desc: "reading, judging and reporting run nothing"}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/edge, desc: "reading, judging and reporting run nothing"}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/wait, desc: "reading, judging and reporting run nothing"}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/step, desc: "reading, judging and reporting run nothing"}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/runner, desc: "reading, judging and reporting run nothing"}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/search, desc: "reading, judging and reporting run nothing"}
        backend:
          files: ["**/internal/backend/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/edge, desc: a cluster knows no faults}
        traffic:
          files: ["**/internal/{backend,edge}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/oracle, desc: they only write the history}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/wait, desc: they only write the history}
            - {pkg: github.com/unsettle-k8s/unsettle/internal/step, desc: they only write the history}
        parts-of-a-run:
          files: ["**/internal/{backend,edge,wait,step}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/runner, desc: the runner wires them together}
        one-run:
          files: ["**/internal/{backend,edge,wait,step,runner}/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/search, desc: a search is made of runs}
        before-the-report:
          files: ["**/internal/**", "!**/internal/{report,record,campaign,tryout}/**", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/unsettle-k8s/unsettle/internal/report, desc: the report comes last}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Deliberate uses of deprecated APIs. A nolint comment would be called unused whenever
      # the linter's cache lacks the fact that the API is deprecated.
      - {path: 'harness/environment\.go|fakes/kubelet/controllers_test\.go', linters: [staticcheck], text: SA1019}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/unsettle-k8s/unsettle]
