//go:build linux

package stream

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A testLog writes and rotates as the supervisor does.
type testLog struct {
	t       rapid.TB
	path    string
	rotated int
}

func (l *testLog) write(text string) {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		l.t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		l.t.Fatal(err)
	}
}

func (l *testLog) rotate() {
	l.write("")
	l.rotated++
	for n := l.rotated; n > 0; n-- {
		if err := os.Rename(strings.TrimSuffix(fmt.Sprint(l.path, ".", n-1), ".0"), fmt.Sprint(l.path, ".", n)); err != nil {
			l.t.Fatal(err)
		}
	}
}

func TestLogQueries(t *testing.T) {
	log := &testLog{t: t, path: filepath.Join(t.TempDir(), "log")}
	log.write("2026-01-01T00:00:01Z stdout F one\n2026-01-01T00:00:02.5Z stderr F \n")
	log.rotate()
	log.write("2026-01-01T00:00:03Z stdout P thr\n2026-01-01T00:00:04Z stdout F ee \r\n2026-01-01T00:00:05Z stdout F five\n2026-01-01T00:00:06Z stdout F half wri")
	now := time.Date(2026, 1, 1, 0, 0, 7, 0, time.UTC)
	for query, want := range map[string]string{
		"":                                 "one\n\nthree \r\nfive\n",
		"tailLines=0":                      "",
		"tailLines=1":                      "five\n",
		"tailLines=4":                      "\nthree \r\nfive\n",
		"tailLines=99&limitBytes=7":        "one\n\nth",
		"sinceSeconds=2":                   "five\n",
		"sinceSeconds=9223372036854775807": "one\n\nthree \r\nfive\n",
		"sinceTime=2026-01-01T00:00:02Z&timestamps=true": "2026-01-01T00:00:02.500000000Z \n2026-01-01T00:00:03.000000000Z three \r\n2026-01-01T00:00:05.000000000Z five\n",
		"tailLines=-1":    "tailLines must be a whole number, at least 0",
		"sinceTime=today": "sinceTime must look like 2006-01-02T15:04:05Z",
	} {
		values, _ := url.ParseQuery(query)
		var got strings.Builder
		parsed, err := parseLogQuery(values, now)
		if err == nil {
			err = copyLog(&got, log.path, parsed, nil)
		}
		if err != nil {
			got.WriteString(err.Error())
		}
		if got.String() != want {
			t.Errorf("?%s: got %q, want %q", query, got.String(), want)
		}
	}
	if got, err := Tail(log.path, 80, 7); string(got) != "\r\nfive\n" || err != nil {
		t.Errorf("Tail: %q, %v", got, err)
	}
}

// Whenever the writer rotates or stops in the middle of an entry, a follower gets each line once.
func TestFollowingLosesNothing(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		if err != nil {
			t.Fatal(err)
		}
		log := &testLog{t: t, path: filepath.Join(dir, "log")}
		var lines []string
		var unwritten string
		act := func() {
			for range rapid.IntRange(0, 4).Draw(t, "steps") {
				log.write(unwritten)
				if unwritten = ""; rapid.Bool().Draw(t, "rotate") {
					log.rotate()
					continue
				}
				lines = append(lines, fmt.Sprintln(len(lines), strings.Repeat("x", rapid.SampledFrom([]int{0, 40_000, 70_000}).Draw(t, "length"))))
				entry := "2026-01-01T00:00:00Z stdout F " + lines[len(lines)-1]
				cut := rapid.IntRange(0, len(entry)).Draw(t, "cut")
				log.write(entry[:cut])
				unwritten = entry[cut:]
			}
		}
		act()
		tail := rapid.IntRange(0, 5).Draw(t, "tail")
		complete := len(lines) - min(1, len(unwritten))
		rounds := 5
		var got strings.Builder
		err = copyLog(&got, log.path, logQuery{tail: int64(tail), limit: -1}, func() bool {
			if rounds--; rounds > 0 {
				act()
			} else if rounds == 0 {
				log.write(unwritten)
			}
			return rounds >= 0
		})
		if want := strings.Join(lines[max(0, complete-tail):], ""); err != nil || got.String() != want {
			t.Fatalf("got %d bytes, want %d; error %v", got.Len(), len(want), err)
		}
	})
}
