package text

import "testing"

func TestAnErrorPageIsQuotedByItsTitle(t *testing.T) {
	for body, want := range map[string]string{
		"<!DOCTYPE HTML>\n<html>\n<head><title>Error\n response</title>": `an HTML page titled "Error response"`,
		"\r\n<html><body><h1 id=x>502 &amp; more</h1></body></html>":     `an HTML page titled "502 & more"`,
		"<html><body>no</body></html>":                                   "an HTML page",
		"<eos> is not allowed\n":                                         "<eos> is not allowed",
	} {
		if got := Gist([]byte(body)); got != want {
			t.Errorf("%q gives %q, want %q", body, got, want)
		}
	}
}
