#include "data/video_decoder.h"

#include <fstream>
#include <list>
#include <mutex>
#include <thread>

#include "core/errors.h"
#include "data/ffmpeg.h"

namespace tvla {
namespace {

/// Frames by the position of their packet. An empty image is one still to be decoded.
using Wanted = std::map<int, Image>;

/// Packets `first` to `last`, both included; the first is a key frame.
struct Run {
  int first = 0;
  int last = 0;
};

std::vector<Run> runs_covering(const VideoIndex& video, std::span<const int> frames) {
  std::vector<Run> needed;
  for (const int frame : frames) needed.push_back({video.key_packet(frame), video.shown[frame]});
  std::ranges::sort(needed, {}, &Run::first);
  std::vector<Run> merged;
  for (const Run& run : needed) {
    if (merged.empty() || run.first > merged.back().last) merged.push_back(run);
    merged.back().last = std::max(merged.back().last, run.last);
  }
  return merged;
}

class Decoder {
 public:
  explicit Decoder(const VideoIndex& video)
      : parameters_(video.codec), codec_(avcodec_alloc_context3(avcodec_find_decoder(video.codec->codec_id))) {
    avcodec_parameters_to_context(codec_.get(), parameters_.get());
    codec_->thread_count = 1;  // callers decode many samples at once
    check(avcodec_open2(codec_.get(), nullptr, nullptr), video);
    converter_->flags = SWS_BICUBIC;  // as torchcodec, LeRobot's default decoder, interpolates colour
  }

  bool suits(const VideoIndex& video) const {
    const AVCodecParameters& ours = *parameters_;
    const AVCodecParameters& theirs = *video.codec;
    return ours.codec_id == theirs.codec_id && ours.width == theirs.width && ours.height == theirs.height &&
           ours.codec_tag == theirs.codec_tag && ours.bits_per_coded_sample == theirs.bits_per_coded_sample &&
           ours.color_space == theirs.color_space && ours.color_range == theirs.color_range &&
           std::ranges::equal(std::span(ours.extradata, ours.extradata_size),
                              std::span(theirs.extradata, theirs.extradata_size));
  }

  void decode(const VideoIndex& video, std::ifstream& file, Run run, Wanted& wanted) {
    latest_time_ = std::numeric_limits<std::int64_t>::min();
    for (int position = run.first; position <= run.last; ++position) {
      const VideoIndex::Packet& stored = video.packets[position];
      check(av_new_packet(packet_.get(), stored.size), video);
      if (!file.seekg(stored.offset).read(reinterpret_cast<char*>(packet_->data), stored.size)) {
        reject("cannot read {}: it has been moved or cut short since the dataset was opened", video.path.string());
      }
      packet_->pts = position;  // comes back on the frame
      packet_->flags = stored.is_key ? AV_PKT_FLAG_KEY : 0;
      codec_->skip_frame = wanted.contains(position) ? AVDISCARD_DEFAULT : AVDISCARD_NONREF;
      send(packet_.get(), video, wanted);
      av_packet_unref(packet_.get());
    }
    send(nullptr, video, wanted);
    avcodec_flush_buffers(codec_.get());
  }

 private:
  static void check(int status, const VideoIndex& video) {
    if (status < 0) reject("{} is damaged: {}", video.path.string(), ffmpeg::describe(status));
  }

  void send(const AVPacket* packet, const VideoIndex& video, Wanted& wanted) {
    check(avcodec_send_packet(codec_.get(), packet), video);
    for (;;) {
      const int status = avcodec_receive_frame(codec_.get(), frame_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      check(status, video);
      if (frame_->decode_error_flags != 0) check(AVERROR_INVALIDDATA, video);  // concealed, so it would be trained on
      if (frame_->pts < 0 || frame_->pts >= std::ssize(video.packets)) continue;
      const auto position = static_cast<int>(frame_->pts);
      check_order(video.packets[position].time, video);
      const auto found = wanted.find(position);
      if (found != wanted.end()) found->second = video.turn.apply(to_rgb(video));
    }
  }

  // A decoder gives frames in the order of showing. AVI, and an MP4 made from a bare stream, time B-frames in the order
  // of decoding instead, which would pair rows with their neighbours' frames.
  void check_order(std::int64_t time, const VideoIndex& video) {
    if (time < latest_time_) {
      reject("{} does not record the order in which its frames are shown; encode it again as MP4", video.path.string());
    }
    latest_time_ = time;
  }

  // The vectorised converters need padded rows, so they write to a frame of FFmpeg's own.
  Image to_rgb(const VideoIndex& video) {
    if (rgb_->width != frame_->width || rgb_->height != frame_->height) {
      av_frame_unref(rgb_.get());
      rgb_->format = AV_PIX_FMT_RGB24;
      rgb_->width = frame_->width;
      rgb_->height = frame_->height;
    }
    // Only the matrix and the range are undone, as torchcodec does. The converter would act on the other tags,
    // or refuse them.
    frame_->color_primaries = AVCOL_PRI_UNSPECIFIED;
    frame_->color_trc = AVCOL_TRC_UNSPECIFIED;
    frame_->chroma_location = AVCHROMA_LOC_CENTER;
    frame_->flags &= ~AV_FRAME_FLAG_INTERLACED;
    av_frame_side_data_free(&frame_->side_data, &frame_->nb_side_data);
    if (sws_scale_frame(converter_.get(), rgb_.get(), frame_.get()) < 0) {
      const char* const matrix = av_color_space_name(frame_->colorspace);
      reject("{}: FFmpeg cannot make RGB of {} pixels with the colour matrix {}; encode it again as BT.709 yuv420p",
             video.path.string(), av_get_pix_fmt_name(static_cast<AVPixelFormat>(frame_->format)),
             matrix != nullptr ? matrix : "unknown");
    }
    Image image(rgb_->width, rgb_->height);
    av_image_copy_plane(image.pixels.data(), 3 * image.width, rgb_->data[0], rgb_->linesize[0], 3 * image.width,
                        image.height);
    return image;
  }

  std::shared_ptr<const AVCodecParameters> parameters_;
  ffmpeg::Owned<AVCodecContext> codec_;
  ffmpeg::Owned<AVPacket> packet_{av_packet_alloc()};
  ffmpeg::Owned<AVFrame> frame_{av_frame_alloc()};
  ffmpeg::Owned<AVFrame> rgb_{av_frame_alloc()};
  ffmpeg::Owned<SwsContext> converter_{sws_alloc_context()};
  std::int64_t latest_time_ = 0;  // of the frames that the present run has given, in ticks
};

/// Decoders not in use. One that failed is never given back, since its state is unknown.
class DecoderPool {
 public:
  Decoder take(const VideoIndex& video) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(idle_, [&](const Decoder& decoder) { return decoder.suits(video); });
    if (found == idle_.end()) {
      lock.unlock();
      return Decoder(video);
    }
    Decoder decoder = std::move(*found);
    idle_.erase(found);
    return decoder;
  }

  void give_back(Decoder decoder) {
    const std::scoped_lock lock(mutex_);
    idle_.push_front(std::move(decoder));
    if (idle_.size() > capacity_) idle_.pop_back();
  }

 private:
  std::mutex mutex_;
  std::list<Decoder> idle_;  // the latest first
  std::size_t capacity_ = 8 + 2 * std::thread::hardware_concurrency();
};

}  // namespace

std::vector<Image> decode_frames(const VideoIndex& video, std::span<const int> frames) {
  static DecoderPool pool;
  Wanted wanted;
  for (const int frame : frames) wanted.try_emplace(video.shown.at(frame));
  Decoder decoder = pool.take(video);
  std::ifstream file(video.path, std::ios::binary);
  for (const Run& run : runs_covering(video, frames)) decoder.decode(video, file, run, wanted);
  pool.give_back(std::move(decoder));

  std::vector<Image> images;
  std::map<int, std::size_t> first_use;
  for (const int frame : frames) {
    const auto [earlier, is_new] = first_use.try_emplace(frame, images.size());
    images.push_back(is_new ? std::move(wanted[video.shown[frame]]) : Image(images[earlier->second]));
    if (images.back().pixels.empty()) reject("{} is damaged: frame {} does not decode", video.path.string(), frame);
  }
  return images;
}

}  // namespace tvla
