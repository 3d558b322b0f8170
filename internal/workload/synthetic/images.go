package synthetic

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math/rand/v2"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	maxImages    = 256
	maxImageSide = 8192
	// tileSide is the size of the squares of one colour. It makes the files about as large as photographs.
	tileSide = 6
)

// images is what each request carries besides its text. Nil is none.
type images struct {
	Count  int `json:"count"`
	Width  int `json:"width"`
	Height int `json:"height"`
}

func (m *images) UnmarshalJSON(source []byte) error {
	type plain images
	*m = images{Count: 1, Width: 512, Height: 512}
	switch {
	case decodeStrictly(source, (*plain)(m)) != nil:
		return fmt.Errorf("expected {count, width, height} in whole numbers, found %.80s", source)
	case m.Count < 0 || m.Count > maxImages:
		return fmt.Errorf("count must be from 0 to %d", maxImages)
	case min(m.Width, m.Height) < 1 || max(m.Width, m.Height) > maxImageSide:
		return fmt.Errorf("width and height must be from 1 to %d pixels", maxImageSide)
	}
	return nil
}

func (m *images) count() int {
	if m == nil {
		return 0
	}
	return m.Count
}

// bytesPerRequest measures one image. The others are nearly as large.
func (m *images) bytesPerRequest() (int, error) {
	if m.count() == 0 {
		return 0, nil
	}
	sample, err := m.dataURL(rand.New(rand.NewPCG(0, 0)))
	return m.Count * len(sample), err
}

// attach turns a prompt into a message with the images after its text, where they do not break a shared prefix.
func (m *images) attach(request *plugins.Request, seed uint64, caseIndex int) error {
	if m.count() == 0 {
		return nil
	}
	// The stream is apart from those of the lengths and the words, which stay as they are without images.
	random := rand.New(rand.NewPCG(seed, ^uint64(caseIndex)))
	parts := []cases.Part{{Type: "text", Text: request.Prompt}}
	for range m.Count {
		url, err := m.dataURL(random)
		if err != nil {
			return err
		}
		parts = append(parts, cases.Part{Type: "image_url", ImageURL: &cases.ImageURL{URL: url}})
	}
	content := jsonobject.Encode(map[string][]cases.Part{"content": parts})
	request.Messages = []*plugins.Message{{Role: "user", ExtraJson: string(content)}}
	request.Prompt = ""
	// What an image costs in tokens is the model's affair, so no length is promised.
	request.PromptTokens = 0
	return nil
}

// dataURL returns a JPEG of squares in random colours.
func (m *images) dataURL(random *rand.Rand) (string, error) {
	picture := image.NewRGBA(image.Rect(0, 0, m.Width, m.Height))
	paint := &image.Uniform{}
	for y := 0; y < m.Height; y += tileSide {
		for x := 0; x < m.Width; x += tileSide {
			rgb := binary.LittleEndian.AppendUint32(nil, random.Uint32())
			paint.C = color.RGBA{R: rgb[0], G: rgb[1], B: rgb[2], A: 255}
			draw.Draw(picture, image.Rect(x, y, x+tileSide, y+tileSide), paint, image.Point{}, draw.Src)
		}
	}
	var file bytes.Buffer
	if err := jpeg.Encode(&file, picture, nil); err != nil {
		return "", err
	}
	return "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(file.Bytes()), nil
}
