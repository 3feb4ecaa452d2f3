#include "data/video_index.h"

#include <fstream>

#include "core/errors.h"
#include "data/ffmpeg.h"

namespace tvla {
namespace {

// FFmpeg gives a frame's presentation time only along with its packet. Once the header is parsed, this file reports
// each read as done without doing it, so that listing the packets of a large video costs no disk traffic.
struct HeaderOnlyFile {
  std::ifstream stream;
  std::int64_t size = 0;
  std::int64_t position = 0;
  bool skips_reads = false;

  static int read(void* opaque, std::uint8_t* into, int wanted) {
    auto& file = *static_cast<HeaderOnlyFile*>(opaque);
    const auto count = static_cast<int>(std::clamp<std::int64_t>(file.size - file.position, 0, wanted));
    if (count == 0) return AVERROR_EOF;
    if (!file.skips_reads && !file.stream.seekg(file.position).read(reinterpret_cast<char*>(into), count)) {
      return AVERROR(EIO);
    }
    file.position += count;
    return count;
  }

  static std::int64_t seek(void* opaque, std::int64_t offset, int whence) {
    auto& file = *static_cast<HeaderOnlyFile*>(opaque);
    if (whence == AVSEEK_SIZE) return file.size;
    return whence == SEEK_SET ? file.position = offset : AVERROR(EINVAL);
  }
};

ffmpeg::Owned<AVFormatContext> parse_header(AVIOContext* bytes, const fs::path& path) {
  AVFormatContext* input = avformat_alloc_context();
  input->pb = bytes;
  input->flags |= AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN;
  if (const int status = avformat_open_input(&input, "", av_find_input_format("mp4"), nullptr); status < 0) {
    reject("{} is cut short or is not an MP4 file: {}", path.string(), ffmpeg::describe(status));
  }
  return ffmpeg::Owned<AVFormatContext>(input);
}

AVStream& video_stream(const AVFormatContext& input, const fs::path& path) {
  for (AVStream* const stream : std::span(input.streams, input.nb_streams)) {
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    if (avcodec_find_decoder(stream->codecpar->codec_id) != nullptr) return *stream;
    reject("{}: FFmpeg has no decoder for {}", path.string(), avcodec_get_name(stream->codecpar->codec_id));
  }
  reject("{} holds no video", path.string());
}

}  // namespace

VideoIndex::VideoIndex(fs::path file) : path(std::move(file)) {
  ffmpeg::silence();
  require_file(path);
  HeaderOnlyFile source{std::ifstream(path, std::ios::binary), static_cast<std::int64_t>(fs::file_size(path))};
  constexpr int kBufferSize = 32768;
  const ffmpeg::Owned<AVIOContext> bytes(avio_alloc_context(static_cast<unsigned char*>(av_mallocz(kBufferSize)),
                                                            kBufferSize, 0, &source, HeaderOnlyFile::read, nullptr,
                                                            HeaderOnlyFile::seek));
  const auto input = parse_header(bytes.get(), path);
  AVStream& stream = video_stream(*input, path);
  ffmpeg::Owned<AVCodecParameters> parameters(avcodec_parameters_alloc());
  avcodec_parameters_copy(parameters.get(), stream.codecpar);
  size = {parameters->width, parameters->height};
  codec = std::move(parameters);
  tick = av_q2d(stream.time_base);

  source.skips_reads = true;
  bytes->direct = 1;
  const ffmpeg::Owned<AVPacket> packet(av_packet_alloc());
  for (; av_read_frame(input.get(), packet.get()) >= 0; av_packet_unref(packet.get())) {
    if (packet->stream_index != stream.index || (packet->flags & AV_PKT_FLAG_CORRUPT) != 0) continue;
    if ((packet->flags & AV_PKT_FLAG_DISCARD) == 0) shown.push_back(static_cast<int>(packets.size()));
    const std::int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    packets.push_back({packet->pos, time, packet->size, (packet->flags & AV_PKT_FLAG_KEY) != 0});
  }
  if (const int listed = avformat_index_get_entries_count(&stream); std::ssize(packets) < listed) {
    reject("{} is cut short: it holds {} of its {} frames", path.string(), packets.size(), listed);
  }
  std::ranges::stable_sort(shown, {}, [&](int position) { return packets[position].time; });
}

int VideoIndex::first_frame_from(double seconds) const {
  const auto time_of = [&](int packet) { return static_cast<double>(packets[packet].time) * tick; };
  return static_cast<int>(std::ranges::lower_bound(shown, seconds, {}, time_of) - shown.begin());
}

int VideoIndex::key_packet(int frame) const {
  // In an open group of pictures, a frame that follows a key frame but is shown before it needs the group before.
  const std::int64_t time = packets[shown[frame]].time;
  int packet = shown[frame];
  while (packet > 0 && (!packets[packet].is_key || packets[packet].time > time)) --packet;
  return packet;
}

}  // namespace tvla
