package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// isJSON reports whether text is a stream of JSON values that starts with an object or a list.
func isJSON(text []byte) bool {
	if !looksLikeJSON(text) {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// parseJSON reads a stream of JSON values. The YAML parser would refuse some of them: several in a
// row, surrogate pairs, and certain tabs.
func (r *reader) parseJSON(text []byte, visit func(*yaml.Node)) {
	text = bytes.TrimRight(text, " \t\n")
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	for int(p.decoder.InputOffset()) < len(text) && r.admitObject(p.currentLine()) {
		p.entries = 0
		root, err := p.value(0)
		switch {
		case err == nil:
			visit(root)
			continue
		case errors.Is(err, errLarge):
			r.fail(root.Line, largeDocument.reason, largeDocument.remedy)
		case errors.Is(err, errDeep):
			r.fail(p.currentLine(), tooDeep, "flatten it")
		case errors.Is(err, io.EOF):
			r.fail(p.currentLine(), "not valid JSON: "+io.ErrUnexpectedEOF.Error(), "")
		default:
			r.fail(p.currentLine(), "not valid JSON: "+err.Error(), "")
		}
		return
	}
}

var (
	errLarge = errors.New(largeDocument.reason)
	errDeep  = errors.New(tooDeep)
)

type jsonParser struct {
	decoder *json.Decoder
	text    []byte
	counted int // the offset that line is the line of
	line    int
	entries int // of the present document
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.currentLine()}
	switch token := token.(type) {
	case json.Delim:
		return node, p.children(node, token, depth)
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

func (p *jsonParser) children(node *yaml.Node, opening json.Delim, depth int) error {
	if depth > MaxDepth {
		return errDeep
	}
	node.Kind = yaml.SequenceNode
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for p.decoder.More() {
		if node.Kind == yaml.SequenceNode || len(node.Content)%2 == 0 {
			if p.entries++; p.entries > MaxDocumentEntries {
				return errLarge
			}
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := p.decoder.Token() // the closing bracket
	return err
}

func (p *jsonParser) currentLine() int {
	offset := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.text[p.counted:offset], []byte("\n"))
	p.counted = offset
	return p.line
}
