package tinydb

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// A Record is one write. The log has one on each line.
type Record struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// A Store keeps values in memory, and every write in a log on disk. A replica
// writes the same records, so its log is a prefix of the primary's, byte for byte.
type Store struct {
	log *os.File

	mu     sync.Mutex
	values map[string][]byte
	size   int64
	grown  chan struct{} // closed by the next write
}

// Open replays the log at path, which it creates if need be.
func Open(path string) (*Store, error) {
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Store{log: log, values: map[string][]byte{}, grown: make(chan struct{})}
	if err := s.replay(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s, at byte %d: %w", path, s.size, err), log.Close())
	}
	return s, nil
}

func (s *Store) replay() error {
	for lines := bufio.NewReader(s.log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return s.log.Truncate(s.size) // a line that a crash cut short was never acknowledged
		}
		if err != nil {
			return err
		}
		var r Record
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		s.values[r.Key], s.size = r.Value, s.size+int64(len(line))
	}
}

// Close closes the log.
func (s *Store) Close() error { return s.log.Close() }

// Get returns the last value that was put under key.
func (s *Store) Get(key string) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	return value, ok
}

// Put returns once the record is on disk.
func (s *Store) Put(r Record) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	line = append(line, '\n')

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err = s.log.WriteAt(line, s.size); err == nil {
		err = s.log.Sync()
	}
	if err != nil {
		return errors.Join(err, s.log.Truncate(s.size))
	}
	s.values[r.Key], s.size = r.Value, s.size+int64(len(line))
	close(s.grown)
	s.grown = make(chan struct{})
	return nil
}

// end returns the length of the log, and a channel that is closed when it is longer.
func (s *Store) end() (int64, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.grown
}
