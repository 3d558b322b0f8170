package dataset

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

const errImageElsewhere = unplayable("an image that is not in the record")

// takeImages returns the pictures of an image or images column as parts. A file's name or an address is left out.
func (r *reading) takeImages() []json.RawMessage {
	name := r.firstPresent("image", "images")
	if name == "" || r.inBatch {
		return nil
	}
	var listed []json.RawMessage
	if column := r.fields.Structured(name); json.Unmarshal(column, &listed) != nil {
		listed = []json.RawMessage{column}
	}
	var parts []json.RawMessage
	for _, image := range listed {
		url := dataURL(image)
		if !strings.HasPrefix(url, "data:image/") {
			return nil
		}
		parts = append(parts, jsonobject.Encode(cases.Part{Type: "image_url", ImageURL: &cases.ImageURL{URL: url}}))
	}
	r.take(name)
	return parts
}

// dataURL reads text, the bytes of a Parquet cell, or Hugging Face's {bytes, path}.
func dataURL(image json.RawMessage) string {
	var url string
	var cell struct {
		records.Binary
		Inner records.Binary `json:"bytes"`
	}
	if json.Unmarshal(image, &url) == nil || json.Unmarshal(image, &cell) != nil {
		return url
	}
	file := slices.Concat(cell.Bytes, cell.Inner.Bytes)
	return "data:" + http.DetectContentType(file) + ";base64," + base64.StdEncoding.EncodeToString(file)
}

// placeImages puts each image where a message has the part {"type": "image"}, and the rest before the first question.
func (r *reading) placeImages(messages []*plugins.Message) error {
	images := r.takeImages()
	for _, message := range messages {
		for i, part := range cases.Parts(message) {
			if part.Type != "image" || !isPlaceholder(contentParts(message)[i]) {
				continue
			}
			if len(images) == 0 {
				return errImageElsewhere
			}
			setContentParts(message, slices.Replace(contentParts(message), i, i+1, images[0]))
			images = images[1:]
		}
	}
	if len(images) > 0 {
		question := messages[slices.IndexFunc(messages, isFromUser)]
		setContentParts(question, slices.Concat(images, contentParts(question)))
	}
	r.needsChat = cases.NeedsChat(&plugins.Request{Messages: messages})
	return nil
}

// isPlaceholder tells a training set's mark from a part of the same type that says where its image is.
func isPlaceholder(part json.RawMessage) bool {
	var fields struct{ Image, URL, Source *json.RawMessage }
	return json.Unmarshal(part, &fields) == nil && fields.Image == nil && fields.URL == nil && fields.Source == nil
}

func contentParts(message *plugins.Message) []json.RawMessage {
	var extra struct{ Content []json.RawMessage }
	if message.Content != "" {
		return []json.RawMessage{jsonobject.Encode(cases.Part{Type: "text", Text: message.Content})}
	}
	if json.Unmarshal([]byte(message.ExtraJson), &extra) != nil {
		return nil
	}
	return extra.Content
}

func setContentParts(message *plugins.Message, parts []json.RawMessage) {
	// The reader encoded these fields itself, so they parse.
	extra, _ := jsonobject.Parse(message.ExtraJson)
	content := jsonobject.Object{"content": jsonobject.Encode(parts)}
	message.ExtraJson = string(jsonobject.Encode(jsonobject.Merge(extra, content)))
	message.Content = ""
}
