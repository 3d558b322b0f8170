package credential

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// closing is an entry of an archive, which it closes.
type closing struct {
	io.Writer
	io.Closer
}

// packed wraps a text in each of the formats of a name such as tar.gz.
func packed(t *testing.T, text, formats string) []byte {
	content := []byte(text)
	for format := range strings.SplitSeq(formats, ".") {
		var to bytes.Buffer
		var w io.WriteCloser
		var err error
		switch format {
		case "gz":
			w = gzip.NewWriter(&to)
		case "zz":
			w = zlib.NewWriter(&to)
		case "xz":
			w, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&to)
		case "zst":
			w, err = zstd.NewWriter(&to, zstd.WithEncoderConcurrency(1))
		case "lz4":
			w = lz4.NewWriter(&to)
		case "sz":
			w = s2.NewWriter(&to, s2.WriterSnappyCompat())
		case "br":
			w = brotli.NewWriter(&to)
		case "tar":
			archive := tar.NewWriter(&to)
			w, err = archive, archive.WriteHeader(&tar.Header{Name: "inner", Size: int64(len(content))})
		case "zip":
			archive := zip.NewWriter(&to)
			entry, createErr := archive.Create("inner")
			w, err = closing{entry, archive}, createErr
		}
		Must(t, err)
		_, err = w.Write(content)
		Must(t, err)
		Must(t, w.Close())
		content = to.Bytes()
	}
	return content
}

func search(name string, content []byte) string {
	s := Search{Masker: ofMadeUp, MaxBytes: 1 << 20}
	return fmt.Sprint(s.File(name, bytes.NewReader(content), int64(len(content))))
}

func TestACredentialIsFoundHoweverItIsPacked(t *testing.T) {
	// With its halves said before, a compressor leaves none of it as it is.
	filler := strings.Repeat(madeUp[:20]+" "+madeUp[10:]+"\n", 100)
	for _, formats := range []string{
		"gz", "zz", "xz", "zst", "lz4", "sz", "br", "tar", "zip",
		"tar.gz", "gz.tar", "gz.zip", "zip.tar.zst", "zip.zip",
	} {
		Equal(t, formats, search("a."+formats, packed(t, filler+madeUp, formats)), ErrHeld.Error())
		Equal(t, formats+" without it", search("a."+formats, packed(t, filler, formats)), "<nil>")
	}
	for name, text := range encoded(t, filler+madeUp) {
		Equal(t, name+" in gzip", search("a", packed(t, text, "gz")), ErrHeld.Error())
	}
}

func TestOddFilesAreSearchedOrRefused(t *testing.T) {
	// Go writes no bzip2. This is the credential.
	bzip2, err := hex.DecodeString("425a6839314159265359b561ccb900000d0f947fe581020600a740dc0100200800200022808c2686" +
		"0624c43180000000d212a5b38e5ae2c077694963502214a004b0fce4dbdfe2ee48a70a1216ac399720")
	Must(t, err)
	clean := packed(t, strings.Repeat("trace ", 1000), "gz")
	leaky := packed(t, strings.Repeat("trace ", 1000)+madeUp+" and so on", "gz")
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"bzip2":                 {bzip2, "holds a secret"},
		"empty":                 {nil, "<nil>"},
		"a second gzip member":  {append(clean[:len(clean):len(clean)], leaky...), "holds a secret"},
		"cut short":             {clean[:len(clean)-9], "<nil>"},
		"cut short, with it":    {leaky[:len(leaky)-9], "holds a secret"},
		"a zip after a script":  {append([]byte("#!/bin/sh\n"), packed(t, string(leaky), "zip")...), "holds a secret"},
		"a zip with no index":   {packed(t, "trace", "zip")[:50], "index is missing"},
		"a format we cannot":    {[]byte("7z\xbc\xaf\x27\x1c"), "the 7z format cannot be searched"},
		"a bomb":                {packed(t, strings.Repeat("0", 2<<20), "gz.gz"), "at most 1 MiB"},
		"packed again too much": {packed(t, "", strings.Repeat("gz.", 9)+"gz"), "too deep"},
	} {
		Says(t, name+": "+search("a", c.content), c.want)
	}
}
