// Package history follows the experiments of one name over time. It is pure: summaries go in, and a document comes out.
package history
