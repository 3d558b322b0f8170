package text

// inWord is 1 for each byte but ASCII's white space.
var inWord = func() (table [256]uint8) {
	for b := range table {
		if b != ' ' && (b < '\t' || b > '\r') {
			table[b] = 1
		}
	}
	return table
}()

// Words counts what white space sets apart. It makes no list and takes no branch, since a prompt may have a million.
func Words[T ~string | ~[]byte](content T) (count int) {
	var previous uint8
	for i := range len(content) {
		current := inWord[content[i]]
		count += int(current &^ previous)
		previous = current
	}
	return count
}
