package dialect

// Gauges gives the Selector of a Prometheus gauge by role.
type Gauges map[string]string

var vllmGauges, sglangGauges, llamacppGauges, trtllmGauges, dynamoGauges Gauges
