//go:build linux

package supervisor

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type memoryLog struct{ bytes.Buffer }

func (m *memoryLog) append(entries []byte) { m.Write(entries) }

// text undoes the CRI format.
func text(t *testing.T, log []byte) (out []byte) {
	for entry := range bytes.Lines(log) {
		fields := bytes.SplitN(entry, []byte(" "), 4)
		if _, err := time.Parse(time.RFC3339Nano, string(fields[0])); err != nil || len(fields[3]) > maxLine+1 {
			t.Fatalf("bad entry %.80q", entry)
		}
		if string(fields[2]) == "P" {
			fields[3] = bytes.TrimSuffix(fields[3], []byte("\n"))
		}
		out = append(out, fields[3]...)
	}
	return out
}

func TestEntriesHoldTheOutputHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lengths := []int{0, 1, 80, maxLine - 1, maxLine, maxLine + 1, 3 * maxLine}
	for range 200 {
		var lines []string
		for range 1 + random.IntN(6) {
			lines = append(lines, strings.Repeat("x", lengths[random.IntN(len(lengths))]))
		}
		output := []byte(strings.Join(lines, "\n"))
		var log memoryLog
		w := lineWriter{log: &log}
		for rest := output; len(rest) > 0; {
			n := min(len(rest), 1+lengths[random.IntN(len(lengths))])
			w.write(rest[:n], time.Now())
			rest = rest[n:]
		}
		w.flush()
		if got := text(t, log.Bytes()); !bytes.Equal(got, output) {
			t.Fatalf("%d bytes in %d lines came back as %d bytes", len(output), len(lines), len(got))
		}
	}
}

func TestRotationKeepsTheNewestFiles(t *testing.T) {
	log := logFile{path: filepath.Join(t.TempDir(), "0.log")}
	defer log.close()
	for i := range maxLogFiles + 2 {
		log.append(fmt.Append(nil, i))
		log.size = maxLogSize
	}
	files, _ := filepath.Glob(log.path + "*")
	var got []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, data...)
	}
	if string(got) != "65432" {
		t.Errorf("%q hold %q, want 65432", files, got)
	}
}
