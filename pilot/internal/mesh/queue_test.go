package mesh

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestAQueueRunsJobsInOrderAndHoldsNoCallerForLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q queue
		var started []int
		finish, returned := make(chan struct{}), make(chan int)
		for i := range 3 {
			go func() {
				q.do(func() { started = append(started, i); <-finish })
				returned <- i
			}()
			synctest.Wait()
		}
		for i := range 3 {
			synctest.Wait()
			if want := []int{0, 1, 2}[:i+1]; !slices.Equal(started, want) {
				t.Fatalf("jobs %v have started, want %v", started, want)
			}
			finish <- struct{}{}
			if got := <-returned; got != i {
				t.Fatalf("caller %d returned, want %d", got, i)
			}
		}
		q.do(func() {}) // it would block, were the queue left busy
	})
}
