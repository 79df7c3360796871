import com.alibaba.otter.canal.client.CanalConnector;
import com.alibaba.otter.canal.client.CanalConnectors;
import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.Message;
import com.alibaba.otter.canal.protocol.exception.CanalClientException;
import com.google.gson.JsonArray;
import com.google.protobuf.Descriptors.EnumValueDescriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.MessageOrBuilder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Canal's own client. */
class Remote extends Driven {
  protected CanalConnector connector;

  public static void main(String[] arguments) throws Exception {
    new Remote().serve();
  }

  @Override
  Object call(String name, JsonArray with) throws Exception {
    switch (name) {
      case "connect" -> {
        connector =
            CanalConnectors.newSingleConnector(
                new InetSocketAddress("127.0.0.1", with.get(0).getAsInt()),
                with.get(1).getAsString(),
                with.get(2).getAsString(),
                with.get(3).getAsString());
        connector.connect();
      }
      case "subscribe" -> connector.subscribe(with.get(0).getAsString());
      case "get" -> {
        Message batch = connector.getWithoutAck(with.get(0).getAsInt());
        return Map.of("id", batch.getId(), "entries", describe(batch));
      }
      case "ack" -> connector.ack(with.get(0).getAsLong());
      case "rollback" -> connector.rollback();
      case "disconnect" -> connector.disconnect();
      default -> throw new IllegalArgumentException("there is no call " + name);
    }
    return true;
  }

  @Override
  boolean isAnswer(Exception error) {
    return error instanceof CanalClientException;
  }

  List<?> describe(Message batch) throws IOException {
    var entries = new ArrayList<Object>();
    for (CanalEntry.Entry entry : batch.getEntries()) {
      entries.add(
          Map.of(
              "entryType", entry.getEntryType(),
              "header", plain(entry.getHeader()),
              "storeValue", plain(content(entry))));
    }
    return entries;
  }

  private static MessageOrBuilder content(CanalEntry.Entry entry) throws IOException {
    return switch (entry.getEntryType()) {
      case TRANSACTIONBEGIN -> CanalEntry.TransactionBegin.parseFrom(entry.getStoreValue());
      case TRANSACTIONEND -> CanalEntry.TransactionEnd.parseFrom(entry.getStoreValue());
      default -> CanalEntry.RowChange.parseFrom(entry.getStoreValue());
    };
  }

  /** Gives every field that the client knows, as its getter would. */
  private static Object plain(Object value) {
    if (value instanceof MessageOrBuilder message) {
      var fields = new TreeMap<String, Object>();
      for (FieldDescriptor field : message.getDescriptorForType().getFields()) {
        fields.put(field.getName(), plain(message.getField(field)));
      }
      return fields;
    }
    if (value instanceof List<?> list) {
      return list.stream().map(Remote::plain).toList();
    }
    return value instanceof EnumValueDescriptor constant ? constant.getName() : value;
  }
}
