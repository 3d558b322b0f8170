version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - gocyclo
    - intrange
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    lll: {line-length: 120, tab-width: 4}
    gocognit: {min-complexity: 20}
    gocyclo: {min-complexity: 15}
    staticcheck:
      dot-import-whitelist: [github.com/orchestrator/orchestrator/internal/testkit]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-strings
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
        - name: file-length-limit
          arguments: [{max: 450}]
    depguard:
      rules:
        controller:
          files: ["${base-path}/controller/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/agent, desc: only the command knows both sides}
            - {pkg: github.com/orchestrator/orchestrator/internal/workload, desc: the controller never runs a workload}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/controller, desc: only the command knows both sides}
        shared:
          files: ["${base-path}/internal/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/agent, desc: what both sides share imports neither}
            - {pkg: github.com/orchestrator/orchestrator/controller, desc: what both sides share imports neither}
        # Values in, values out: no files, sockets, processes, logs or database, and no package that has them.
        pure:
          files:
            - "${base-path}/controller/internal/placement/**"
            - "${base-path}/internal/analysis/**"
            - "${base-path}/internal/diagnose/*.go"
            - "${base-path}/internal/study/compare/**"
            - "${base-path}/internal/serving/dialect/**"
            - "${base-path}/internal/experiment/**"
            - "!${base-path}/internal/experiment/{canary,check}/**"
            - "${base-path}/internal/study/history/**"
            - "${base-path}/internal/stats/**"
            - "!$test"
          list-mode: strict
          allow:
            - bytes
            - cmp
            - crypto/sha256
            - encoding
            - errors
            - fmt
            - io$ # Its interfaces reach nothing by themselves.
            - iter
            - maps
            - math
            - path$
            - regexp
            - slices
            - sort
            - strconv
            - strings
            - sync
            - time
            - unicode
            - gonum.org/v1/gonum
            - google.golang.org/protobuf
            - github.com/orchestrator/orchestrator/proto
            - github.com/orchestrator/orchestrator/internal/analysis
            - github.com/orchestrator/orchestrator/internal/diagnose$
            - github.com/orchestrator/orchestrator/internal/serving/dialect
            - github.com/orchestrator/orchestrator/internal/experiment
            - github.com/orchestrator/orchestrator/internal/results/document
            - github.com/orchestrator/orchestrator/internal/stats
            - github.com/orchestrator/orchestrator/internal/text
        tally:
          files: ["${base-path}/internal/analysis/tally/**"]
          list-mode: lax
          allow: [github.com/orchestrator/orchestrator/internal/analysis/timeline]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/analysis, desc: the analysis imports only downward}
        estimate:
          files: ["${base-path}/internal/analysis/estimate/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/analysis/judge, desc: it imports only downward}
            - {pkg: github.com/orchestrator/orchestrator/internal/analysis/advise, desc: it imports only downward}
        judge:
          files: ["${base-path}/internal/analysis/judge/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/analysis/advise, desc: advice never moves a verdict}
        render:
          files: ["${base-path}/internal/results/{page,render}/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/results/document, desc: a format knows only pages}
        stats:
          files: ["${base-path}/internal/stats/**", "!$test"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator, desc: stats knows only plain numbers}
        plugins:
          files: ["${base-path}/plugins/*.go"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/orchestrator/orchestrator/proto/workload
            - google.golang.org/grpc
            - github.com/hashicorp/go-plugin
        plans:
          files: ["${base-path}/plans/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/workload, desc: plans know no workload}
            - {pkg: github.com/orchestrator/orchestrator/plugins, desc: plans know no workload}
        command:
          files: ["${base-path}/cmd/**"]
          deny:
            - {pkg: go.etcd.io/bbolt, desc: the command line reaches the store through the controller}
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
