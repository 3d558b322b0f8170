package cases

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/plugins"
)

// Part is one piece of a message whose content is in parts.
type Part struct {
	Type     string    `json:"type"`
	Text     string    `json:"text,omitempty"`
	ImageURL *ImageURL `json:"image_url,omitempty"`
}

// ImageURL is where an image is, or the image itself as a data URL.
type ImageURL struct {
	URL string `json:"url"`
}

// UnmarshalJSON takes the bare URL too, as some servers do.
func (i *ImageURL) UnmarshalJSON(source []byte) error {
	if json.Unmarshal(source, &i.URL) == nil {
		return nil
	}
	type plain ImageURL
	return json.Unmarshal(source, (*plain)(i))
}

// Parts returns a message's content as parts, and nil where it is plain text.
func Parts(message *plugins.Message) []Part {
	var extra struct{ Content []Part }
	if json.Unmarshal([]byte(message.GetExtraJson()), &extra) != nil {
		return nil
	}
	return extra.Content
}

// TextOf returns a message's text, whether or not it is in parts.
func TextOf(message *plugins.Message) string {
	if message.GetExtraJson() == "" {
		return message.GetContent()
	}
	var texts []string
	for _, part := range Parts(message) {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return cmp.Or(strings.Join(texts, "\n"), message.GetContent())
}

// NeedsChat reports whether a request has content that cannot be written as the text of a prompt.
func NeedsChat(request *plugins.Request) bool {
	isMedia := func(part Part) bool { return part.Type != "text" }
	return slices.ContainsFunc(request.GetMessages(), func(message *plugins.Message) bool {
		return message.ExtraJson != "" && slices.ContainsFunc(Parts(message), isMedia)
	})
}
