package dashboard

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/orchestrator/orchestrator/internal/experiment"
)

func (d dashboard) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(d.collect),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (d dashboard) collect(out chan<- prometheus.Metric) {
	out <- counter("rows_stored_total", "Rows committed since the start.", d.Experiments.RowsStored.Load())
	out <- counter("attempts_lost_total", "Attempts lost since the start.", d.Scheduler.AttemptsLost.Load())
	out <- gauge("database_bytes", "The size of the database file.", d.Store.Size())
	var failing int64
	if _, err := d.Store.Failing(); err != nil {
		failing = 1
	}
	out <- gauge("storage_failing", "1 while writes to the database fail.", failing)

	sendByState(out, "agents", "Known agents.", countAgents(d.Scheduler.Agents()).ByState)

	all, err := d.Experiments.List()
	if err != nil {
		// Absent series say that the counts are unknown, and the others still serve.
		return
	}
	experiments := map[string]int{}
	for state := experiment.Running; state <= experiment.Interrupted; state++ {
		experiments[experiment.StateName(state)] = 0
	}
	for _, e := range all {
		experiments[experiment.StateName(e.State)]++
	}
	sendByState(out, "experiments", "Stored experiments.", experiments)
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("orchestrator_"+name, help, labels, nil)
}

func counter(name, help string, value int64) prometheus.Metric {
	return prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func gauge(name, help string, value int64) prometheus.Metric {
	return prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, float64(value))
}

func sendByState(out chan<- prometheus.Metric, name, help string, counts map[string]int) {
	description := describe(name, help, "state")
	for state, count := range counts {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(count), state)
	}
}
