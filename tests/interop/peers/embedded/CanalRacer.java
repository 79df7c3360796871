import com.alibaba.otter.canal.instance.manager.CanalInstanceWithManager;
import com.alibaba.otter.canal.instance.manager.model.Canal;
import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.ClientIdentity;
import com.alibaba.otter.canal.protocol.Message;
import com.alibaba.otter.canal.server.embedded.CanalServerWithEmbedded;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Canal's server with its client in the same JVM, as in Canal's own modes for message queues. That
 * spares it a socket, a second heap, and the encoding of its entries.
 */
final class CanalRacer extends Racer {
  /** Canal counts a batch in KiB of the binlog, and each holds about this many hotels. */
  private static final int HOTELS_IN_A_KIB = 6;

  private final CanalServerWithEmbedded server = CanalServerWithEmbedded.instance();
  private JsonObject position;
  private long lastId = 2000;
  private ClientIdentity client;
  private Thread reader;
  private volatile boolean isStopping;

  public static void main(String[] arguments) throws Exception {
    new CanalRacer().serve();
  }

  @Override
  void mark(Source source) {
    position = source.position();
  }

  @Override
  void start(Lap lap) {
    String database = lap.source().database();
    var settings = CanalServer.settings(lap.source().port(), database, ++lastId, position);
    settings.setMemoryStorageRawEntry(false);
    var canal = new Canal();
    canal.setId(lastId);
    canal.setName("lap" + lastId);
    canal.setCanalParameter(settings);
    server.setCanalInstanceGenerator(
        name -> new CanalInstanceWithManager(canal, database + "\\.tb_hotel"));
    server.start();
    server.start(canal.getName());
    client = new ClientIdentity(canal.getName(), (short) 1001);
    server.subscribe(client);
    isStopping = false;
    reader = inBackground(() -> read(lap));
  }

  @Override
  void stop() throws InterruptedException {
    isStopping = true;
    reader.join();
    server.stop(client.getDestination());
  }

  private void read(Lap lap) throws Exception {
    int size = lap.batchRows() / HOTELS_IN_A_KIB;
    while (!isStopping) {
      Message batch =
          server.getWithoutAck(client, size, (long) lap.lingerMillis(), TimeUnit.MILLISECONDS);
      long id = batch.getId();
      if (id != -1) {
        deliver(hotels(batch), () -> server.ack(client, id));
      }
    }
  }

  private static List<Hotel> hotels(Message batch) throws IOException {
    var hotels = new ArrayList<Hotel>();
    for (CanalEntry.Entry entry : batch.getEntries()) {
      if (entry.getEntryType() == CanalEntry.EntryType.ROWDATA) {
        CanalEntry.Header header = entry.getHeader();
        long version = Hotel.version(header.getLogfileName(), header.getLogfileOffset());
        for (var row : CanalEntry.RowChange.parseFrom(entry.getStoreValue()).getRowDatasList()) {
          hotels.add(hotel(version, row));
        }
      }
    }
    return hotels;
  }

  private static Hotel hotel(long version, CanalEntry.RowData row) {
    return new Hotel(
        version,
        Long.parseLong(text(row, 0)),
        text(row, 1),
        text(row, 2),
        Integer.parseInt(text(row, 3)),
        Integer.parseInt(text(row, 4)),
        text(row, 5),
        text(row, 6),
        text(row, 7),
        text(row, 8),
        text(row, 9),
        text(row, 10),
        text(row, 11),
        Integer.parseInt(text(row, 12)));
  }

  private static String text(CanalEntry.RowData row, int index) {
    CanalEntry.Column column = row.getAfterColumns(index);
    return column.getIsNull() ? null : column.getValue();
  }
}
