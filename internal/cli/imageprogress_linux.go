package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const (
	barWidth    = 24
	redrawEvery = 100 * time.Millisecond
	eraseLine   = "\r\x1b[K"
)

// A progressBar is one line on a terminal, and nothing anywhere else.
type progressBar struct {
	terminal io.Writer
	label    string
	drawn    time.Time
}

func newProgressBar(out *os.File) *progressBar {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return &progressBar{terminal: io.Discard}
	}
	return &progressBar{terminal: out}
}

// show draws a count of bytes. A total of 0 is not known.
func (b *progressBar) show(label string, done, total int64) {
	if label == b.label && done != total && time.Since(b.drawn) < redrawEvery {
		return
	}
	b.label, b.drawn = label, time.Now()
	amount := humanize.IBytes(uint64(done))
	if total > 0 {
		filled := int(barWidth * min(done, total) / total)
		amount = fmt.Sprintf("[%-*s] %s of %s", barWidth, strings.Repeat("=", filled), amount, humanize.IBytes(uint64(total)))
	}
	fmt.Fprintf(b.terminal, "%s%-9s %s", eraseLine, label, amount)
}

func (b *progressBar) clear() { fmt.Fprint(b.terminal, eraseLine) }

// counter shows how much has been written to it.
func (b *progressBar) counter(label string, total int64) io.Writer {
	return &byteCounter{bar: b, label: label, total: total}
}

type byteCounter struct {
	bar         *progressBar
	label       string
	done, total int64
}

func (c *byteCounter) Write(p []byte) (int, error) {
	c.done += int64(len(p))
	c.bar.show(c.label, c.done, c.total)
	return len(p), nil
}
