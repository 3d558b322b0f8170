package stream

import (
	"crypto/sha256"

	"github.com/valyala/fastjson"
)

// readVectors fails a response that has done less than was asked, since that would look fast. It hashes the vectors
// alone, as the rest holds ids and times.
func (r *reader) readVectors(document *fastjson.Value) error {
	digest := sha256.New()
	var encoded []byte
	vectors := 0
	for _, item := range document.GetArray("data") {
		// A vector is a list of numbers, or text in base64.
		if len(item.GetArray("embedding"))+len(item.GetStringBytes("embedding")) > 0 {
			vectors++
			encoded = item.Get("embedding").MarshalTo(encoded[:0])
			digest.Write(encoded)
		}
	}
	if vectors < r.Vectors {
		return badStream("the response has embeddings for %d of its %d inputs", vectors, r.Vectors)
	}
	r.row.OutputSha256 = digest.Sum(nil)
	return nil
}
