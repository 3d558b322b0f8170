package cases

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	shownTextBytes  = 240
	shownFieldBytes = 120
)

// Describe gives a request in a few lines' worth of text. Long text is cut, so that what follows it is still seen.
func Describe(r *plugins.Request) string {
	pieces := []string{text.Clip(describeText(r), shownTextBytes)}
	var media []string
	for _, message := range r.GetMessages() {
		for _, part := range Parts(message) {
			if part.Type != "text" {
				media = append(media, describeMedia(part))
			}
		}
	}
	pieces = append(pieces, text.Clip(strings.Join(media, " "), shownTextBytes))
	if r.GetPreferredModel() != "" {
		pieces = append(pieces, "[model "+text.Clip(r.GetPreferredModel(), shownFieldBytes)+"]")
	}
	if len(r.GetHeaders()) > 0 {
		// The values may be keys.
		names := strings.Join(slices.Sorted(maps.Keys(r.GetHeaders())), ", ")
		pieces = append(pieces, "[headers "+text.Clip(names, shownFieldBytes)+"]")
	}
	if r.GetPath() == "" {
		pieces = append(pieces, text.Clip(r.GetBodyJson(), shownFieldBytes))
	}
	return strings.Join(slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" }), " ")
}

func describeText(r *plugins.Request) string {
	switch {
	case r.GetPath() != "":
		return "POST " + r.GetPath() + " " + r.GetBodyJson()
	case len(r.GetTokenIds()) > 0:
		return fmt.Sprint(r.GetTokenIds())
	}
	pieces := []string{r.GetPrompt()}
	for _, message := range r.GetMessages() {
		pieces = append(pieces, message.Role+": "+TextOf(message))
	}
	return strings.TrimSpace(strings.Join(pieces, " "))
}

func describeMedia(part Part) string {
	if part.ImageURL == nil {
		return "[" + part.Type + "]"
	}
	header, data, _ := strings.Cut(part.ImageURL.URL, ",")
	if mediaType, isData := strings.CutPrefix(header, "data:"); isData {
		return fmt.Sprintf("[%s: %s, %d bytes]", part.Type, mediaType, len(data))
	}
	return fmt.Sprintf("[%s: %s]", part.Type, text.Clip(part.ImageURL.URL, shownFieldBytes))
}
