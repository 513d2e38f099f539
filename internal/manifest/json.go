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

// parseJSON reads a stream of JSON values. The YAML parser would refuse some of them: several in a
// row, surrogate pairs, and certain tabs.
func parseJSON(text []byte) ([]*yaml.Node, *fault) {
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	var roots []*yaml.Node
	for len(bytes.TrimSpace(text[p.decoder.InputOffset():])) > 0 {
		root, err := p.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, &fault{line: p.currentLine(), reason: "not valid JSON: " + err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

type jsonParser struct {
	decoder *json.Decoder
	text    []byte
	counted int // the offset that line is the line of
	line    int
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
		return errors.New(tooDeep)
	}
	node.Kind = yaml.SequenceNode
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for p.decoder.More() {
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
