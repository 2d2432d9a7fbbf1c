package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

const (
	// maxPacked leaves room for the other attributes in DynamoDB's item of 400 KB.
	maxPacked = 398 << 10
	// maxUnpacked bounds what a damaged item can make the function allocate.
	maxUnpacked = 16 << 20
	// maxRecord keeps MaxRecords records and the memory within a transaction's 4 MB.
	maxRecord = 32 << 10
)

// A gzip writer is about a megabyte, so a sweep must not make one for each cluster.
var (
	packers = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		return w
	}}
	unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// pack compresses a memory's JSON, and refuses what an item cannot hold.
func pack(plain []byte) ([]byte, error) {
	if len(plain) > maxUnpacked {
		return nil, fmt.Errorf("%w: the cluster's state is %d MB of JSON, and the limit is %d MB", ErrTooLarge, len(plain)>>20, maxUnpacked>>20)
	}
	var packed bytes.Buffer
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(&packed)
	_, err := w.Write(plain)
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > maxPacked {
		return nil, fmt.Errorf("%w: the cluster's state compresses to %d KB, and a DynamoDB item has room for %d KB",
			ErrTooLarge, packed.Len()>>10, maxPacked>>10)
	}
	return packed.Bytes(), nil
}

func unpack(packed []byte) ([]byte, error) {
	r := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(r)
	if err := r.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxUnpacked+1))
	if len(plain) > maxUnpacked {
		return nil, fmt.Errorf("it expands beyond %d MB", maxUnpacked>>20)
	}
	return plain, err
}

type encodedRecord struct {
	id   string
	json []byte
}

// encodeRecords keeps the last of the records that share an ID: a transaction may touch an item only once.
func encodeRecords(records []state.Record) ([]encodedRecord, error) {
	var encoded []encodedRecord
	for _, record := range records {
		if record.ID == "" {
			return nil, fmt.Errorf("the record of %s for %s has no ID", record.Kind, record.PrincipalARN)
		}
		data, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		if len(data) > maxRecord {
			return nil, fmt.Errorf("%w: record %s is %d KB, and the limit is %d KB", ErrTooLarge, record.ID, len(data)>>10, maxRecord>>10)
		}
		encoded = slices.DeleteFunc(encoded, func(e encodedRecord) bool { return e.id == record.ID })
		encoded = append(encoded, encodedRecord{record.ID, data})
	}
	if len(encoded) > MaxRecords {
		return nil, fmt.Errorf("%w: %d records at once, and the limit is %d", ErrTooLarge, len(encoded), MaxRecords)
	}
	return encoded, nil
}

// decodeNetwork is false for a network that was never read, and for a damaged one, which a pass writes again.
func decodeNetwork(data []byte) (network snapshot.Dependencies, known bool) {
	err := json.Unmarshal(data, &network)
	return network, err == nil && network.VPC != ""
}
