version: 1
name: bench
arms:
{{- range .Arms}}
  - name: {{.Name}}
    url: {{text .URL}}
{{- with .Model}}
    model: {{text .}}
{{- end}}
{{- with .APIKeySecret}}
    api_key: {{text (printf "${secret:%s}" .)}}
{{- end}}
{{- end}}
lanes:
{{- range .Lanes}}
  - name: {{.Name}}
{{- if $.Dataset}}
    workload: {use: dataset, with: {path: {{text $.Dataset}}, max_tokens: {{$.OutputTokens}}}}
{{- else}}
    workload: {use: synthetic, with: {prompt_tokens: {{$.PromptTokens}}, output_tokens: {{$.OutputTokens}}}}
{{- end}}
{{- with $.Endpoint}}
    endpoint: {{text .}}
{{- end}}
{{- with .Concurrency}}
    concurrency: {{ints .}}
{{- end}}
{{- with .Rate}}
    rate: {{floats .}}
{{- end}}
{{- with $.Requests}}
    requests: {{.}}
{{- end}}
{{- with $.Duration}}
    duration: {{.}}
{{- end}}
{{- with $.Warmup}}
    warmup: {{.}}
{{- end}}
{{- end}}
