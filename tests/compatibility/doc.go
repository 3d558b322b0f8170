// Package compatibility tests this build against each release: its stored data, plans, JSON, agents and plugins.
// testdata/record made the fixtures, by running the release.
package compatibility
