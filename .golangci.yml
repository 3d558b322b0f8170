version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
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
          files: ["**/controller/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/agent, desc: only the command knows both sides}
            - {pkg: github.com/orchestrator/orchestrator/internal/workload, desc: the controller never runs a workload}
        agent:
          files: ["**/agent/**"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/controller, desc: only the command knows both sides}
        plugins:
          files: ["**/plugins/*.go"]
          list-mode: strict
          allow: [$gostd, github.com/orchestrator/orchestrator/proto/workload, google.golang.org/grpc, github.com/hashicorp/go-plugin]
        plans:
          files: ["**/plans/*.go"]
          deny:
            - {pkg: github.com/orchestrator/orchestrator/internal/workload, desc: plans know no workload}
            - {pkg: github.com/orchestrator/orchestrator/plugins, desc: plans know no workload}
        analysis:
          files: ["**/internal/analysis/*.go", "!$test"]
          deny:
            - {pkg: os, desc: the analysis does no I/O}
            - {pkg: net, desc: the analysis does no I/O}
        command:
          files: ["**/cmd/**"]
          deny:
            - {pkg: go.etcd.io/bbolt, desc: the command line reaches the store through the controller}
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
