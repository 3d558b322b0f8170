// Package estimate turns samples into effects with confidence intervals. The unit of evidence is a pair of launches, or
// a prompt where repeating one tells nothing new.
//
//   - estimate.go has the intervals over pairs, and byprompt.go those over prompts.
//   - alpha.go says how much error each analysis may spend.
//   - effects.go describes effects for the document, and flags outliers.
package estimate
