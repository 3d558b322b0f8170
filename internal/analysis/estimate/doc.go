// Package estimate turns samples into effects with confidence intervals. The unit of evidence is a pair of launches, or
// a prompt where repeating one tells nothing new.
package estimate
