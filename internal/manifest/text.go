package manifest

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	byteOrderMark = "\ufeff"
	replacement   = string(utf8.RuneError)
)

// normalize returns data as UTF-8 with "\n" line ends and no byte order marks. It replaces bytes
// that are not valid, and says so: in a comment they do no harm.
func normalize(data []byte) (text []byte, damaged bool) {
	text = data
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = []byte(string(utf16.Decode(units)))
		if len(data)%2 == 1 {
			text = append(text, replacement...)
		}
		damaged = bytes.Contains(text, []byte(replacement))
	} else if !utf8.Valid(data) {
		text, damaged = bytes.ToValidUTF8(data, []byte(replacement)), true
	}
	text = replace(replace(text, "\r\n", "\n"), "\r", "\n")
	// Joining files with cat leaves their marks at the start of a line.
	return replace(bytes.TrimPrefix(text, []byte(byteOrderMark)), "\n"+byteOrderMark, "\n"), damaged
}

// utf16Order returns nil unless data starts with a UTF-16 byte order mark or ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// replace copies text only if it has to.
func replace(text []byte, old, with string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte(with))
}
