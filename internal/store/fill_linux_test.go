package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestFillingKeepsWhatIsWrittenMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0.wal")
	check(t, allocateSegment(path))
	segment, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer segment.Close()

	filled := make(chan struct{})
	go func() {
		defer close(filled)
		fill(path)
	}()
	record := []byte("an entry of the log\n")
	const records = 20_000
	for range records {
		_, err := segment.Write(record)
		check(t, err)
	}
	<-filled

	want := make([]byte, logSegment)
	copy(want, bytes.Repeat(record, records))
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the segment has %d bytes that differ from those written: %v", len(got), err)
	}
}
