version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - ginkgolinter
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/unsettle-k8s/unsettle]
