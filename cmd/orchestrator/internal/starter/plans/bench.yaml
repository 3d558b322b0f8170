version: 1
name: bench
{{- with .Seed}}
seed: {{.}}
{{- end}}
arms:
{{- range .Arms}}
  - name: {{.Name}}
    url: {{text .URL}}
{{- with .BasePath}}
    base_path: {{text .}}
{{- end}}
{{- with .Model}}
    model: {{text .}}
{{- end}}
{{- with .APIKeySecret}}
    api_key: {{text (printf "${secret:%s}" .)}}
{{- end}}
{{- with $.Headers}}
    headers: {{texts .}}
{{- end}}
{{- with $.Metadata}}
    metadata: {{texts .}}
{{- end}}
{{- with $.ReuseConnections}}
    connections: reuse
{{- end}}
{{- with $.ReadyTimeout}}
    ready_timeout: {{.}}
{{- end}}
{{- with $.RequestTimeout}}
    request_timeout: {{.}}
{{- end}}
{{- end}}
lanes:
{{- range .Lanes}}
  - name: {{.Name}}
    workload: {use: {{$.WorkloadName}}, with: {{object $.Workload}}}
{{- with $.EndpointKind}}
    endpoint: {{text .}}
{{- end}}
{{- with .Concurrency}}
    concurrency: {{ints .}}
{{- end}}
{{- with .Rate}}
    rate: {{floats .}}
{{- with $.Arrivals}}
    arrivals: {{.}}
{{- end}}
{{- with eq $.Arrivals "gamma"}}
    burstiness: {{$.Burstiness}}
{{- end}}
{{- with $.ExactRate}}
    exact_rate: true
{{- end}}
{{- with $.MaxInFlight}}
    max_in_flight: {{.}}
{{- end}}
{{- end}}
{{- with $.Requests}}
    requests: {{.}}
{{- end}}
{{- with $.Duration}}
    duration: {{.}}
{{- end}}
{{- with $.Cache}}
    cache: {{.}}
{{- end}}
{{- with $.Request}}
    request: {{object .}}
{{- end}}
{{- with $.SLO}}
    slo: {{texts .}}
{{- end}}
{{- with $.Warmup}}
    warmup: {{.}}
{{- end}}
{{- end}}
