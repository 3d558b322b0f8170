// Package tally turns records into samples: each launch's requests in each lane, and the pairs of launches that are
// compared. It counts what happened, and judges nothing.
package tally
