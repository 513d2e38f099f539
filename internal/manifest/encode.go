package manifest

import (
	"bytes"
	"encoding/json"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// appendJSON encodes an expanded tree.
func appendJSON(out []byte, node *yaml.Node) []byte {
	switch node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i := 0; i < len(node.Content); i += 2 {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(appendString(out, node.Content[i].Value), ':')
			out = appendJSON(out, node.Content[i+1])
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, item)
		}
		return append(out, ']')
	default:
		return appendScalar(out, node)
	}
}

func appendScalar(out []byte, node *yaml.Node) []byte {
	if node.Style == 0 { // neither quoted nor tagged: kubectl reads YAML 1.1, which has more booleans
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return append(out, "true"...)
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return append(out, "false"...)
		}
	}
	switch node.ShortTag() {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		if value := false; node.Decode(&value) == nil {
			return strconv.AppendBool(out, value)
		}
	case "!!int":
		if value := int64(0); node.Decode(&value) == nil {
			return strconv.AppendInt(out, value, 10)
		}
		fallthrough
	case "!!float":
		if value := 0.0; node.Decode(&value) == nil {
			if number, err := json.Marshal(value); err == nil { // JSON has no infinity
				return append(out, number...)
			}
		}
	case "!!binary":
		if value := ""; node.Decode(&value) == nil {
			return appendString(out, value)
		}
	}
	return appendString(out, node.Value)
}

func appendString(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false) // which can make a text six times as long
	_ = encoder.Encode(text)     // a string always encodes
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
