import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CountDownLatch;

/**
 * A peer in the benchmarks' races. It carries inserted hotels to a sink with several batches in
 * flight, and acknowledges each batch to its reader once the sink has it, in order.
 */
abstract class Racer extends Driven {
  /** Something to do later, which may wait. */
  interface Step {
    void run() throws Exception;
  }

  /** The MySQL on loopback, and a database whose name is also the account's and its password. */
  record Source(int port, String database, JsonObject position) {}

  /**
   * One run. It delivers to the exchange if there is one, and else to the index at that URL. The
   * reader waits for a full batch no longer than it may linger.
   */
  record Lap(
      Source source,
      boolean isLoad,
      String url,
      String exchange,
      int batchRows,
      int lingerMillis,
      int batchesInFlight) {}

  private final Queue<Step> inFlight = new ArrayDeque<>();
  private CountDownLatch firstRows;
  private Sink sink;
  private Lap lap;

  /** Remembers the present end of the binlog, from which each later lap reads. */
  abstract void mark(Source source) throws Exception;

  /** Starts a thread that passes each batch to {@link #deliver}. */
  abstract void start(Lap lap) throws Exception;

  /** Returns when that thread has ended. */
  abstract void stop() throws Exception;

  @Override
  final Object call(String name, JsonArray with) throws Exception {
    switch (name) {
      case "mark" -> mark(new Gson().fromJson(with.get(0), Source.class));
      case "start" -> {
        lap = new Gson().fromJson(with.get(0), Lap.class);
        sink =
            lap.exchange == null
                ? new IndexSink(lap.url)
                : new QueueSink(lap.url, lap.exchange, lap.source.database);
        firstRows = new CountDownLatch(1);
        start(lap);
      }
      case "reading" -> firstRows.await();
      case "stop" -> {
        awaitAllBut(0);
        stop();
        sink.close();
      }
      default -> throw new IllegalArgumentException("there is no call " + name);
    }
    return true;
  }

  /** Returns when there is room for another batch, so that the next has all that came meanwhile. */
  final synchronized void deliver(List<Hotel> hotels, Step acknowledge) throws Exception {
    if (!hotels.isEmpty()) {
      firstRows.countDown();
    }
    Step stored = hotels.isEmpty() ? () -> {} : sink.send(hotels);
    inFlight.add(
        () -> {
          stored.run();
          acknowledge.run();
        });
    awaitAllBut(lap.batchesInFlight - 1);
  }

  /** Ends the program, since a race in which anything failed has no result. */
  static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private synchronized void awaitAllBut(int batches) throws Exception {
    while (inFlight.size() > batches) {
      inFlight.remove().run();
    }
  }

  /** Runs a step on a thread of its own. */
  static Thread inBackground(Step step) {
    var thread =
        new Thread(
            () -> {
              try {
                step.run();
              } catch (Exception | OutOfMemoryError error) {
                fail(error);
              }
            });
    thread.start();
    return thread;
  }
}
