package environment

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func (from Sources) file(ref *corev1.FileKeySelector) (data map[string]string, where string, err error) {
	where = fmt.Sprintf("file %s of volume %s", ref.Path, ref.VolumeName)
	text, err := from.File(ref.VolumeName, ref.Path)
	if errors.Is(err, fs.ErrNotExist) && ptr.Deref(ref.Optional, false) {
		return nil, where, nil
	}
	if err == nil {
		data, err = parseFile(string(text))
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", where, err)
	}
	return data, where, nil
}

// parseFile reads lines of NAME='value' or NAME=value, among comments and
// empty lines. A quoted value is literal, and may span lines. The first of a name counts.
func parseFile(text string) (map[string]string, error) {
	data := map[string]string{}
	text = strings.TrimPrefix(text, "\ufeff")
	for number := 1; text != ""; number++ {
		line, rest, _ := strings.Cut(text, "\n")
		name, value, assigns := strings.Cut(line, "=")
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#':
			text = rest
			continue
		case !assigns:
			return nil, fmt.Errorf("line %d is not NAME='value'", number)
		case strings.HasPrefix(value, "'"):
			var closed bool
			if value, rest, closed = strings.Cut(text[len(name)+len("='"):], "'"); !closed {
				return nil, fmt.Errorf("the quote on line %d is never closed", number)
			}
			number += strings.Count(value, "\n")
			var tail string
			tail, rest, _ = strings.Cut(rest, "\n")
			if tail = strings.TrimSpace(tail); tail != "" && tail[0] != '#' {
				return nil, fmt.Errorf("line %d goes on after the closing quote", number)
			}
		default:
			value = strings.TrimSuffix(value, "\r")
		}
		if _, seen := data[strings.TrimSpace(name)]; !seen {
			data[strings.TrimSpace(name)] = value
		}
		text = rest
	}
	return data, nil
}
