package dashboard

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/report"
)

func (d dashboard) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), prometheus.CollectorFunc(d.collect))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (d dashboard) collect(out chan<- prometheus.Metric) {
	one := func(kind prometheus.ValueType, name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("orchestrator_"+name, help, nil, nil), kind, float64(value))
	}
	byState := func(name, help string, counts map[string]float64) {
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("orchestrator_"+name, help, []string{"state"}, nil), prometheus.GaugeValue, count, state)
		}
	}
	one(prometheus.CounterValue, "rows_stored_total", "Rows committed since the start.", d.scheduler.RowsStored.Load())
	one(prometheus.CounterValue, "attempts_lost_total", "Attempts lost since the start.", d.scheduler.AttemptsLost.Load())
	one(prometheus.GaugeValue, "database_bytes", "The size of the database file.", d.store.Size())
	var failing int64
	if _, err := d.store.Failing(); err != nil {
		failing = 1
	}
	one(prometheus.GaugeValue, "storage_failing", "1 while writes to the database fail.", failing)

	agents := map[string]float64{"idle": 0, "busy": 0, "draining": 0, "drained": 0, "out of service": 0, "disconnected": 0}
	for _, agent := range d.scheduler.Agents() {
		agents[report.AgentState(agent)]++
	}
	byState("agents", "Known agents.", agents)
	experiments := map[string]float64{"running": 0, "concluding": 0, "finished": 0, "cancelled": 0, "failed": 0, "interrupted": 0}
	if all, err := d.scheduler.List(); err == nil {
		for _, e := range all {
			experiments[analysis.StateName(e.State)]++
		}
		byState("experiments", "Stored experiments.", experiments)
	}
}
