// Package adversarial holds only tests. They play servers that look fast and serve worse through the real stream reader
// and the real analysis, on a clock of their own.
package adversarial
