// Package advise says where the noise comes from, and what would decide an undecided experiment. It never changes a
// verdict.
//
//   - noise.go and sources.go split the variance among its sources.
//   - extension.go forecasts what more blocks would decide, and routes.go what a changed plan would.
package advise
