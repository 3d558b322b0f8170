package blob

import "os"

// IsAt reports whether a path holds a regular file with the given content.
func IsAt(path, sha256 string, size int64) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() != size {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash, _, err := Hash(file)
	return err == nil && hash == sha256
}
