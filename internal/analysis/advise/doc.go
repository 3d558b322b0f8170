// Package advise says where the noise comes from, and what would decide an undecided experiment. It never changes a
// verdict.
package advise
